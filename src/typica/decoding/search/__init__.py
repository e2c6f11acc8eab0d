"""Search decoders. They share `state.py` and `loop.py`; each other file says how one of them chooses."""
