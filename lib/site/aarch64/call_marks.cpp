#include "site/call_marks.h"

#include "site/aarch64/decoder.h"

namespace cling::site {

uintptr_t record_of_mark(CodeReader& code, uintptr_t address) {
  const Instruction page = Instruction::at(code, address);
  if (!page.is(0x9f00001f, 0x9000001f)) return 0;  // adrp xzr
  const Instruction rest = Instruction::at(code, address + Instruction::kSize);
  if (!rest.is(0xffc003ff, 0xd280001f)) return 0;  // movz xzr
  return page.relative_address(address) + rest.bits(21, 10);
}

}  // namespace cling::site
