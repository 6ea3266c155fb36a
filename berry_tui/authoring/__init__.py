"""Tools for those who write routines: tests, pictures, traces and templates."""
