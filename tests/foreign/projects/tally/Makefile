# Sets its compiler and flags outright, as many Makefiles do.
CC = gcc
CFLAGS = -O1 -Wall
CPPFLAGS += -DUNIT=\"sheep\"
COUNT = 3
PROGRAMS = tally

ifdef LOUD
CPPFLAGS += -DLOUD
endif

all: $(PROGRAMS)

$(PROGRAMS): tally.o libcount.a
	$(CC) $^ -o $@ $(LDLIBS)

libcount.a: count.o
	$(AR) rcs $@ $^

count.o: CPPFLAGS += -DCOUNT=$(COUNT)

check: tally
	./tally | grep sheep

.PHONY: all check
