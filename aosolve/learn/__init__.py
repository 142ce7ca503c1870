"""AND/OR search with dynamic components, a component cache and nogood learning."""
