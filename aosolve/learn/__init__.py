"""Search that learns: exact counting with dynamic components, a component cache and nogoods."""
