#include <cling.h>
#include <stdio.h>

int main(void) { return puts(cling_mode()) == EOF; }
