"""ReasoningBank: retrieve, judge, distill and consolidate."""
