"""What a choice costs: machine rates, the shared pipeline model, and one model per operator."""
