import platform

# The CPU's second opinion is built as an ELF library, against the C library's ucontext.
collect_ignore = [] if platform.system() == "Linux" else ["test_generated.py", "test_planted.py"]
