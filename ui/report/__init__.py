"""The report: one file that opens offline. Nothing here needs Streamlit."""
