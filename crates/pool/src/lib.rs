//! What is alike for node pools on every cloud: rotation and forecast warnings.
