/* For the object in libcling.a. */
SECTIONS {
  /* Marks the runtime's code, whose frames a report leaves out. */
  .text : {
    HIDDEN(cling_code_begin = .);
    *(.text .text.*)
    HIDDEN(cling_code_end = .);
  }
  /* Vtables and other tables of functions are sealed too, since a program may have no RELRO. A
     static one on musl never has. */
  cling_sealed : {
    *(.data.rel.ro .data.rel.ro.*)
    *(cling_sealed)
  }
}
