# Builds the two programs that the workflows here explore.
VPATH = ../programs/workflows
CFLAGS = -O0 -g

all: menu vault
