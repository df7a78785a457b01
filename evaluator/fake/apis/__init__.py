"""The server's side of each API. It shares no code with the wires, which it is there to test."""
