tidemark_main = files('tidemark.c')
