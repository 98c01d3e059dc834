"""Built-in tools. The module `NAME` defines the tool `NAME`, which a profile turns on with `[tools.NAME]`."""
