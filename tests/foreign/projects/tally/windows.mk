# For GNU Make with cl.exe.
COUNT = 3
CFLAGS += -nologo -DCOUNT=$(COUNT) -DUNIT=\"sheep\"

tally.exe: tally.obj count.obj
	$(CC) -nologo $^ -Fe$@

%.obj: %.c
	$(CC) $(CFLAGS) -c $<

check: tally.exe
	./tally.exe
