"""Trains the proposer, and distils the classifier and the follower from ResNet-50."""
