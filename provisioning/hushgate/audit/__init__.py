"""What the host sees, recorded from outside the evaluator with strace, and judged."""
