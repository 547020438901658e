Signature: 8a477f597d28d172789f06886806bc55
# qvis can recompute all that is in this folder.
