"""One file a format, text ⇄ model. `reading` and `writing` choose among them."""
