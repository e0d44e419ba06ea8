"""Tenon beside its peers."""
