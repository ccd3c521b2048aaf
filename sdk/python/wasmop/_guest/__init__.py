"""The side of the SDK that faces the WIT bindings, which exist only in the sandbox."""

import importlib

# There are no files at run time, and the standard library imports these only when they are used.
LAZY = (
    "_strptime",
    "encodings.ascii",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.utf_8_sig",
    "encodings.utf_16",
)

for _module in LAZY:
    importlib.import_module(_module)
