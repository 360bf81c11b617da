// Built into several libraries, each with a class of its own under one name. Their command lines
// rename `Base`, `method` and `make`.
struct Base {
  long word;
};
struct Hidden : Base {
  virtual void method() {}
};

extern "C" [[gnu::visibility("default")]] void* make(int /*which*/) { return new Hidden; }
