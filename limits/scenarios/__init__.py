"""What the cases do. Each takes a rig, offers `rig.size` of something, and raises if that is refused."""
