"""The experiment of "Do Language Models Know the Way to Rome?"."""
