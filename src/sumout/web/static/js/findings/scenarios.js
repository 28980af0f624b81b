export const scenariosView = () => null;
