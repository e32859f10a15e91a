"""ROS messages and bags: decoding, the choice of topics, and writing MCAP."""
