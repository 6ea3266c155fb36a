"""The models that Berry runs itself. The host never imports the hub, numpy or llama.cpp: child processes do."""
