"""The pipeline, free of Streamlit and torch: points, counts, partition, measurement, estimate, answer."""
