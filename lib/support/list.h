#pragma once

#include "support/assert.h"

namespace cling {

template <class T>
struct Links {
  T* previous;
  T* next;
};

// A circular list through the member `kLinks` of its items. It takes one word, and zero is empty.
template <class T, Links<T> T::* kLinks>
class List {
 public:
  bool empty() const { return front_ == nullptr; }
  T* front() const { return front_; }

  // The item after `item`, or null at the back.
  T* after(const T& item) const {
    T* next = (item.*kLinks).next;
    return next == front_ ? nullptr : next;
  }

  void push_back(T& item) {
    CLING_ASSERT((item.*kLinks).next == nullptr);
    if (empty()) {
      item.*kLinks = {&item, &item};
      front_ = &item;
      return;
    }
    T* back = (front_->*kLinks).previous;
    item.*kLinks = {back, front_};
    (back->*kLinks).next = &item;
    (front_->*kLinks).previous = &item;
  }

  void push_front(T& item) {
    push_back(item);
    front_ = &item;
  }

  void remove(T& item) {
    const auto [previous, next] = item.*kLinks;
    CLING_ASSERT(next != nullptr && (next->*kLinks).previous == &item);
    (previous->*kLinks).next = next;
    (next->*kLinks).previous = previous;
    if (front_ == &item) front_ = next == &item ? nullptr : next;
    item.*kLinks = {};
  }

  // Moves the front item to the back.
  void rotate() { front_ = (front_->*kLinks).next; }

 private:
  T* front_ = nullptr;
};

}  // namespace cling
