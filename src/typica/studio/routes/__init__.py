"""Each route checks a request, calls one thing, and answers."""
