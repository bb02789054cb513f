"""Tell from a traced step whether its loss is written for one device or for replicas."""
