"""Finding what a text says: the matching engine, beside each language's phrases."""
