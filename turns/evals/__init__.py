"""Eval cases, their scores, and what two runs say of each other."""
