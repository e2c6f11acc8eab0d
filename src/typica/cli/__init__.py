"""The command line: parse, call, show. PyTorch is imported only once a command needs it."""
