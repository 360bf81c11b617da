/* For the object in libcling.a: marks the runtime's code, whose frames a report leaves out. */
SECTIONS {
  .text : {
    HIDDEN(cling_code_begin = .);
    *(.text .text.*)
    HIDDEN(cling_code_end = .);
  }
}
