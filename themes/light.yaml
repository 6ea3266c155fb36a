description: Berries and cream
dark: false
colors:
  background: "#fcf9f8"
  surface: "#f4edf0"
  panel: "#eadde6"
  foreground: "#2e2433"
  muted: "#72657b"
  border: "#d3c4d1"
  primary: "#b02468"
  secondary: "#6b46b8"
  accent: "#1f66ad"
  success: "#24753f"
  warning: "#935d00"
  error: "#bd2c2c"
