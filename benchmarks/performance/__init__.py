"""The speed protocol, its workloads and its peers."""
