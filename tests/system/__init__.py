"""Tests of Sayso with other programs, which are slow to install or start."""
