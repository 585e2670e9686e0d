"""Files to a validated model: headers, configuration, shortcuts, datasets, graph and lineage."""
