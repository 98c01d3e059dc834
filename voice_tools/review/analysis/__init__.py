"""A model reads each ended call, and answers the profile's questions about it."""
