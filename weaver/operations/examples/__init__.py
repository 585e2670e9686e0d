"""`weaver test --examples`: examples played by the real Build and the real loads, on a scratch DuckDB."""
