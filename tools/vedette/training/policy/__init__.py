"""The twin's training environment, and the methods that learn to task sensors in it."""
