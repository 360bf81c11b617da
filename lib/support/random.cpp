#include "support/random.h"

#include <algorithm>
#include <span>

#include "os/entropy.h"
#include "os/extent.h"
#include "os/processor.h"

namespace cling {
namespace {

// One row of ChaCha's 4 by 4 state, so that each operation works on all four columns.
using Row [[gnu::vector_size(16)]] = uint32_t;

template <int kBits>
void add_xor_rotate(Row& sum, Row addend, Row& mixed) {
  sum += addend;
  mixed ^= sum;
  mixed = mixed << kBits | mixed >> (32 - kBits);
}

void mix_columns(Row& a, Row& b, Row& c, Row& d) {
  add_xor_rotate<16>(a, b, d);
  add_xor_rotate<12>(c, d, b);
  add_xor_rotate<8>(a, b, d);
  add_xor_rotate<7>(c, d, b);
}

template <int kLanes>
Row shifted(Row row) {
  return Row{row[kLanes % 4], row[(kLanes + 1) % 4], row[(kLanes + 2) % 4], row[(kLanes + 3) % 4]};
}

}  // namespace

void Random::seed() {
  unread_ = 0;
  if (os::read_entropy(std::as_writable_bytes(std::span(key_)))) return;

  // Each part goes through the cipher, so that no output gives away the process's other secrets.
  const std::array<uint32_t, 4> given = os::entropy_from_exec();
  for (size_t index = 0; index < given.size(); ++index) key_[index] ^= given[index];
  counter_ = os::cycle_count() ^ address_of(this) << 16;
  refill();
  std::copy_n(block_.begin(), key_.size(), key_.begin());
  unread_ = 0;
}

// libc makes its stack canary and pointer guard of these bytes, so only the cipher's output leaves.
uint64_t secret_from_exec(uint64_t number) {
  const std::array<uint32_t, 4> given = os::entropy_from_exec();
  Random random(Random::Key{given[0], given[1], given[2], given[3], static_cast<uint32_t>(number),
                            static_cast<uint32_t>(number >> 32)});
  const auto secret = random.next<uint64_t>();
  explicit_bzero(&random, sizeof(random));
  return secret;
}

void Random::refill() {
  constexpr int kDoubleRounds = 4;
  // "expand 32-byte k", the key, and a 64-bit counter with a nonce of zero.
  const Row start[] = {{0x61707865, 0x3320646e, 0x79622d32, 0x6b206574},
                       {key_[0], key_[1], key_[2], key_[3]},
                       {key_[4], key_[5], key_[6], key_[7]},
                       {static_cast<uint32_t>(counter_), static_cast<uint32_t>(counter_ >> 32)}};
  Row a = start[0], b = start[1], c = start[2], d = start[3];
  for (int round = 0; round < kDoubleRounds; ++round) {
    mix_columns(a, b, c, d);
    // The diagonals become columns, and then go back.
    b = shifted<1>(b), c = shifted<2>(c), d = shifted<3>(d);
    mix_columns(a, b, c, d);
    b = shifted<3>(b), c = shifted<2>(c), d = shifted<1>(d);
  }
  const Row result[] = {a + start[0], b + start[1], c + start[2], d + start[3]};
  std::memcpy(block_.data(), result, sizeof(result));
  ++counter_;
  unread_ = sizeof(block_);
}

}  // namespace cling
