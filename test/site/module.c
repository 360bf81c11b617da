// A library with one call in it. Its variants differ in their code and nothing else.
int call_back(void (*callback)(void)) {
  callback();
  return VARIANT;
}
