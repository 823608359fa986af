"""Emitters that print a traced formula as C or as LLVM IR."""
