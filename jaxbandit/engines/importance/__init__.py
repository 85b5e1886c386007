"""Tunes the proposals of importance sampling on the host, and weighs their trials."""
