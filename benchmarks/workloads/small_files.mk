program: $(patsubst %.c,%.o,$(notdir $(wildcard $(VPATH)/*.c)))
	$(CC) $^ -o $@
	./$@
