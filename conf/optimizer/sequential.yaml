# Moves each θⱼ before taking the next one's derivative (Gauss–Seidel).
name: sequential
function: gdlab.core.rules:sequential
