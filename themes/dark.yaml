description: Blackberry, for a dark room
dark: true
colors:
  background: "#17141c"
  surface: "#211c29"
  panel: "#30283c"
  foreground: "#e6e0ec"
  muted: "#978da6"
  border: "#453b54"
  primary: "#e87fb0"
  secondary: "#b49cf0"
  accent: "#86bdf0"
  success: "#8fd0a0"
  warning: "#ecc074"
  error: "#f47f7f"
