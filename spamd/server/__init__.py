"""The daemon: its sockets, its workers and its signals."""
