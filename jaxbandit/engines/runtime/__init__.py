"""Devices, threads, tracing and compilation, for every engine."""
