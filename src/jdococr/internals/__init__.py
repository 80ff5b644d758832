"""Every use of another library's private API, in one module for each library. `tests/internals` checks each use."""
