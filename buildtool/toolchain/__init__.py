"""Choose compilers, toolkit, architectures and jobs from facts, with a reason for each choice."""
