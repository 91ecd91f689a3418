"""What is protected, the limits on spending, and the curator that adds the noise."""
