"""`weaver doctor --rehearse`: trying what the product assumes of an engine, in the real one."""
