"""A symbolic evaluator of C++ host code, which records every way in which a launch can be reached.

`text`, `index` and `survey` prepare the macro-expanded source. `values` and `symbols` say what a value is. The
evaluator itself is a stack of classes, each in its own module and built on the one before: Machine, Names, Storing,
Expressions, Declarations, Library, Calls, Loops, Statements. The lower call the upper only through Machine's abstract
methods.

It may know less than is true, and never more: whatever it does not understand becomes unknown.
"""
